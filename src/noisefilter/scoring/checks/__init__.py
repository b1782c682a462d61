"""The noise score, calibrated on rows that a person has checked."""
