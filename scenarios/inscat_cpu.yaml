format: 1
description: Harden a detector on a few hundred photos. With YOLOv5n it takes under half an hour on two cores.

detector: {weights: facebook/detr-resnet-50, size: 640}
actor: {kind: person}
views: {layout: orbit, distance_m: [2, 10], azimuth_deg: [0, 360], elevation_deg: [3, 15]}
defence:
  method: inscat_cpu
  samples: 17000
  epochs: 12
  patience: null
  batch_size: 8
  learning_rate: 0.0004
  ropo: {texture_px: 96}
  # So few photos say little about the regime, so the three lie closer together than the paper's.
  guard: {warm_up: [1, 2, 1], robust: [1, 3, 1.5], guarded: [1, 4, 2]}
# Once against the original, and once more against the hardened detector.
attack: {images: 4000, views: 600}
evaluate: {views: 160}
