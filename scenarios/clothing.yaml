format: 1
description: Optimise a clothing texture on walking people, and score it on unseen bodies, poses and backgrounds.

detector: {weights: facebook/detr-resnet-50, size: 640}
actor: {kind: person}
# From a person who is cut off by the picture's edge, to one across the street.
views: {layout: orbit, distance_m: [2, 10], azimuth_deg: [0, 360], elevation_deg: [3, 15]}
# Without a number, images is what about eight minutes on two cores allow this detector.
attack: {images: null, views: 1600}
evaluate: {views: 300}
