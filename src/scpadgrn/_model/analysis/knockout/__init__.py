"""What a knock-out does: by the network, by covariation, and as measured in a screen."""
