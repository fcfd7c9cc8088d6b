# @package _global_
# How high does an agent climb? It needs DISCOVERLAB_SECRET, and as it stands no key and no network.
models: [baseline]
worlds: ladder
wandb:
  mode: ${oc.env:WANDB_MODE,offline}
