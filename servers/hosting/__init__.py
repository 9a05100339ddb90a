"""Ports, threads and signals: what it takes to keep the routes served."""
