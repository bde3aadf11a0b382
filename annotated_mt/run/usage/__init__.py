"""What a run learns for the stages around its model: what is usual, and which stages help."""
