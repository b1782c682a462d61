"""Random forests and bagged trees."""
