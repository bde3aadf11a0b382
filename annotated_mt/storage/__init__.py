"""What is kept on disk: models, checkpoints and run folders, each with a format version."""
