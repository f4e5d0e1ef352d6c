METHODS = {}
# They need PyTorch, so tests/deep runs the rules on them.
OTHERS = {
    *("deep.train", "deep.quantize", "deep.train_scenes"),
    *("deep.autoencoder", "deep.belief_network", "deep.pcanet"),
}
