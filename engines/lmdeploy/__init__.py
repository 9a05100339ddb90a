"""LMDeploy on this machine's NVIDIA GPUs: in this process, or as a child server."""
