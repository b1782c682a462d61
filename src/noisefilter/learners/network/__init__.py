"""A small neural network on binned features."""
