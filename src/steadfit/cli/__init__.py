"""The command line. What `predict` imports must not import scikit-learn, which is slow to load."""
