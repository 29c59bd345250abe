"""The store: a folder of files that are written atomically, and named by what decides them."""
