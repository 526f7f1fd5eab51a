"""What the benchmarks share: inputs, processes, peers and the table."""
