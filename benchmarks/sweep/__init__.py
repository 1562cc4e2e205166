"""Every feature, through every interface, at every size, beside LightGBM."""
