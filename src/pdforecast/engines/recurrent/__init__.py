"""Recurrent networks in JAX: packed visit sequences, layers, and the one routine that trains them."""
