"""Where the work runs: threads or Spark, behind one protocol."""
