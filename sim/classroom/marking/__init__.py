"""`beanlab mark`: from a folder of notebooks to one CSV file. It runs the students' code.

sheet.py        the folder, and the CSV file
submission.py   one notebook: its process, its restarts, its marks
cells.py        which of its cells have to run
runner.py       the process that runs them
"""
