"""Engines that give us logits: one scheduler, sampler and prefix cache over any backend."""
