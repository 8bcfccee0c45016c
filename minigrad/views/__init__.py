"""The views, a folder for each feature. The browser's side has folders of the same names."""
