"""From a job table to metrics, intervals and a verdict, and the queueing formulas to hold them against."""
