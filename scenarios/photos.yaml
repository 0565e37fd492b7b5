format: 1
description: Score a detector on labelled photos, clean and with each texture pasted on people.

detector: {weights: facebook/detr-resnet-50}
photos: {patch_size: 0.13}
evaluate: {}
