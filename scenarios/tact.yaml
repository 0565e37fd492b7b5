format: 1
description: Optimise a vehicle texture over an orbit of views, and score it on unseen ones.

detector: {weights: facebook/detr-resnet-50, size: 320}
camera: {width_px: 320, height_px: 320, fov_deg: 50}
views: {layout: orbit, distance_m: [6, 15], azimuth_deg: [0, 360], elevation_deg: [3, 35]}
attack: {target: person, images: 6400, views: 1000, batch_size: 16}
evaluate: {views: 200}
