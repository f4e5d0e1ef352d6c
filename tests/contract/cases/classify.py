METHODS = {}
OTHERS = {"evaluate.accuracy", "evaluate.split"}
