"""From tokenised pairs to batches: the token store, length buckets, packing and augmentation."""
