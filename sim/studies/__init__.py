"""Answers that take many runs: which design, what if, how large, and does the real container agree."""
