"""From captures to batches: intake, folds, views, imitated casts and augmentation."""
