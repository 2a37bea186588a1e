"""Threads, executors, compilation, memory and progress."""
