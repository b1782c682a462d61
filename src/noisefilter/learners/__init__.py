"""The voters. Each is written against `TrainingSet`, and knows nothing of Spark."""
