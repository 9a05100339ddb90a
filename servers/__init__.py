"""The wire protocols, the threads that host them, and the keys and limits in front of them.

A protocol is one module with `router(catalog, options) -> APIRouter`, listed in `api.py`.
"""
