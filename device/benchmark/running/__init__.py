"""Measuring: a child process for each run, watched from outside."""
