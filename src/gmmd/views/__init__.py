"""What a test looks at: the user's kernels, or the default test's views. All are chosen without labels."""
