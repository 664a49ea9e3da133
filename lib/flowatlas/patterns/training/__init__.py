"""Synthetic scenes, and training TRNet on them."""
