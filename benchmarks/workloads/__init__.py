"""One module a workload. Each has `run(bench)`, which yields rows of the results table."""
