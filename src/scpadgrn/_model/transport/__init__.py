"""The default method: link time points by transport, fit one network to all intervals, then let it vary."""
