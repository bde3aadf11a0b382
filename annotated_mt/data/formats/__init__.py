"""One reader for each form of DATA. All of them yield `Pair`s."""
