"""SPFNet-D, its input planes, its weight files and the device it runs on."""
