"""What is learned from runs: comparisons, statistics, searches and advice on a budget."""
