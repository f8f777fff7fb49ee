from ._bin_time import bin_time as bin_time
