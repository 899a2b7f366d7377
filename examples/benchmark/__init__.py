"""Tilewright beside PyTorch, FLA and Liger on one GPU. Run it with `./run bench`."""
