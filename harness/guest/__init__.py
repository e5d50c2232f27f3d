"""The QEMU guest behind the softroce testbed."""
