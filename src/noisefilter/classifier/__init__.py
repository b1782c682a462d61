"""Any learner as a classifier of its own."""
