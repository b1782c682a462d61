"""Find and remove wrong labels in classification data."""
