"""Layers and networks as PyTorch modules."""
