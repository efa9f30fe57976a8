"""fast-vcg: learn dynamic VCG by posterior sampling."""
