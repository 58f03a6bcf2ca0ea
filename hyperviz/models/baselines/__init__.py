"""The comparison methods: scikit-learn pipelines of features and a classifier."""
