"""Maps a circuit onto a coupling graph, checks the result and accounts for its gates."""
