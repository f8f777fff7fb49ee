from ._read import read_edges as read_edges
from ._read import read_gmt as read_gmt
from ._write import write_network as write_network
