"""Offline VCG, IHMDP-VCG and its variants."""
