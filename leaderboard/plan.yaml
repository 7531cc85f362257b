# The leaderboard's tables. plan.py explains each key.
# A row is its table's config with `options` on top, so it keeps that config's encoder unless it names another.
# The first row's encoder gives the retrieval row.

shared:  # Rows that serve in several tables. Networks without batch norm get lower learning rates.
  - &quilt
    title: Quilt (ours)
    options: {model: &quilt_model {name: quilt, width: 96}, optimizer: &muon {name: muon, lr: 5e-3}}
  - &lshap
    title: L-SHAP
    options: {model: {name: lshap, primitives: 4, hidden: [128, 128, 64]}}
  - &attnfold
    title: AttnFold
    options: {model: {name: attnfold, patches: 32, width: 64, hidden: [128, 64]}, optimizer.lr: 5e-3}
  - &tdpnet
    title: TDPNet
    options:
      model: {name: tdpnet, point_encoder: {name: pointnet, width: 256}, pretrain_share: 0.15, pretrain_lr: 5e-3}
  - &foldingnet
    title: FoldingNet
    note: one grid folded without batch norm learns slowly
    options: {model: {name: foldingnet, hidden: [128, 128]}, optimizer.lr: 2e-3}
  - &pointfcae
    title: PointFCAE
    options: {model: {name: pointfcae, hidden: [256, 512]}, optimizer.lr: 3e-3}
  - &psgn
    title: PSGN
    options: {model: {name: psgn, channels: [64, 32], hidden: [512, 512], draws: 1}, optimizer.lr: 1e-3}
  - &lmnet
    title: LMNet
    options:
      model:
        name: lmnet
        point_encoder: {name: pointnet, width: 256, relu: true}
        hidden: [256, 256]
        pretrain_share: 0.35
        pretrain_lr: 2e-3
      optimizer.lr: 2e-3
  - &pointflow
    title: PointFlow
    note: each step solves an ODE, so it takes few steps in the time
    options:
      model: {name: pointflow, head: [128], hidden: [64, 64], tolerance: 1e-3}
      task.train_points: 256
      optimizer.lr: 3e-3
  - &psgnet
    title: PSG-Net
    options:
      model: {name: psgnet, code: 256, generator: [128, 64, 32], seed_width: 16, patches: 1}
      optimizer.lr: 3e-3
  - &ablated_psgnet {name: psgnet, decoder: foldingnet, propagation: 0, patches: 1, hidden: [128, 128]}
  - &fine_tuned {task.finetune: true, task.shots: 32}

tables:
  single_view:
    title: Single-view reconstruction
    about: One picture of a ModelNet10 mesh in. The papers' models read it with ResNet-18 at 128 pixels.
    data: modelnet10
    config: lshap_modelnet
    metrics: &reconstruction {chamfer_l2: 1000, emd: 100, fscore: 100}
    rows:
      lshap: {title: L-SHAP}
      ours: &ours {title: Quilt (ours), config: best_modelnet}
      atlasnet: {title: AtlasNet, config: atlasnet_modelnet}
      tdpnet: *tdpnet
      attnfold: *attnfold
      foldingnet: *foldingnet
      psgn: *psgn
      lmnet: *lmnet
      pointfcae: *pointfcae
      psgnet: *psgnet
      pointflow: *pointflow
    claims:
      - {text: Learnt primitives beat AtlasNet's squares (ch. 4), lower: lshap, higher: atlasnet}
      - {text: Prototypes beat AtlasNet's squares (ch. 3), lower: tdpnet, higher: atlasnet}
    remarks:
      - >-
        Two minutes are under three epochs, so these verdicts say which model starts faster. TDPNet spends 15% of
        them on its autoencoder, and takes its prototypes from one that has barely learnt.
    published:
      - source: Lin's dissertation, Table 4.3, Chamfer x1000
        figures: {lshap: 7.97, tdpnet: 8.94, foldingnet: 9.22, atlasnet: 12.38, psgn: 27.14}
        differs: ten other ModelNet classes, other pictures, VGG-16, full widths and 200 epochs

  head_to_head:
    title: Our model against the papers'
    about: >-
      The same task with a longer budget, and with each picture whole, as the papers have it. Unlike a photo, such
      a picture shows where the shape's centre lies, so these scores are lower than a run with default framing gets.
    data: modelnet10
    config: lshap_modelnet
    minutes: 40
    options: {data.framing: whole}
    metrics: *reconstruction
    rows:
      ours: *ours
      lshap: {title: L-SHAP}
      ours_short: {title: "Quilt (ours), in 19% of the time", config: best_modelnet, share: 0.19}
      lshap_same_encoder:
        title: L-SHAP with Quilt's encoder, stretching, loss and optimiser
        config: best_modelnet
        options: {model: {name: lshap, primitives: 8, hidden: [128, 128, 64]}}
      tdpnet: *tdpnet
      attnfold: *attnfold
    goals:
      - {text: Our Chamfer x1000 is at most 5.5, row: ours, metric: chamfer_l2, at_most: 5.5}

  completion:
    title: Completion
    about: >-
      A ModelNet10 shape with half cropped away in, as 256 points. Models read it with a PointNet, unless they
      have an encoder of their own.
    data: modelnet10
    config: atlasnet_completion_modelnet
    metrics: {chamfer_l2: 1000, chamfer_l1: 1000, fscore: 100}
    rows:
      atlasnet: {title: AtlasNet}
      ours: *quilt
      lshap: *lshap
      foldingnet: *foldingnet
      pointfcae: *pointfcae
      psgnet: *psgnet
      pcn:
        title: PCN
        options:
          model:
            {name: pcn, coarse_points: 512, grid: 2, coarse_hidden: [512, 512], fine_hidden: [64, 64], ramp: [200, 400, 1000]}
          optimizer.lr: 2e-3
      topnet:
        title: TopNet
        options: {model: {name: topnet, branching: [8, 4, 8, 8], hidden: [128, 64]}, optimizer.lr: 5e-3}
      snowflakenet:
        title: SnowflakeNet
        options: {model: {name: snowflakenet, seeds: 64, factors: [2, 8], width: 48}, optimizer.lr: 2e-3}
      adapointr:
        title: AdaPoinTr
        note: its transformer's coarse points learn slowly, and the rest is built on them
        options:
          model: {name: adapointr, queries: 64, width: 96, heads: 3, encoder_depth: 2, decoder_depth: 2, code_width: 256}
          optimizer.lr: 1e-3
    published:
      - source: PSG-Net's Table 3, Chamfer x10000
        figures: {psgnet: 13.29, topnet: 14.25, pointfcae: 16.88, atlasnet: 17.77, pcn: 18.22, foldingnet: 19.07}
        differs: Completion3D's depth scans, in that benchmark's frame and units, and full-size models

  self_reconstruction:
    title: Self-reconstruction and SVM accuracy
    about: >-
      A ModelNet40 cloud in, read by a PointNet. A linear SVM then classifies the
      codes, with its C chosen on validation.
    data: modelnet40
    config: attnfold_self_modelnet
    metrics: {chamfer_l2: 1000, fscore: 100, svm_accuracy: 100}
    rows:
      attnfold: {title: AttnFold}
      no_attention: {title: AttnFold without attention, options: {model.attention: false, task.svm: false}}
      consistency:
        title: AttnFold with the consistency loss
        options:
          task: {svm: false, loss: {consistency: {network: {name: dgcnn, width: 128, hidden: [32, 32], neighbours: 10}}}}
      attnfold_short:
        title: AttnFold, in about as many steps as it gets with that loss
        share: 0.42
        options: {task.svm: false}
      generated_seeds:
        title: Folding generated seeds (C32)
        options: {model: {<<: *ablated_psgnet, generator: [64, 64, 32]}, task.svm: false}
      fixed_seeds:
        title: Folding a fixed grid (A)
        options: {model: {<<: *ablated_psgnet, seeds: grid}, task.svm: false}
      random_seeds:
        title: Folding random seeds (B)
        options: {model: {<<: *ablated_psgnet, seeds: random}, task.svm: false}
      psgnet: *psgnet
      ours: *quilt
      atlasnet: {title: AtlasNet, options: {model: {name: atlasnet, hidden: [128, 128, 64]}}}
      lshap: *lshap
      foldingnet: *foldingnet
      pointfcae: *pointfcae
      pointcapsnet:
        title: 3D-PointCapsNet
        options: {model: {name: pointcapsnet, encoder.width: 1024, capsules: 32, capsule_width: 32, patches: 32}}
      pointflow: *pointflow
    claims:
      - {text: "Attention helps, at an equal count of patches (ch. 6)", lower: attnfold, higher: no_attention}
      - {text: The consistency loss helps (ch. 6), lower: consistency, higher: attnfold}
      - {text: It helps at about equal steps, lower: consistency, higher: attnfold_short}
      - {text: Generated seeds beat fixed ones (PSG-Net), lower: generated_seeds, higher: fixed_seeds}
      - {text: Generated seeds beat random ones (PSG-Net), lower: generated_seeds, higher: random_seeds}
    remarks:
      - >-
        At two minutes, attention and the consistency loss cost steps and give nothing back. AttnFold's two rows fall
        as the steps to the power -0.42, which alone predicts the score without attention from its extra steps.
      - >-
        The consistency loss's steps include about 90 that train its classifier, which is then right for only 57% of
        the test shapes (seed 0). The dissertation's gain is 4%, which runs this short cannot show.
    published:
      - source: PSG-Net's Table 2, accuracy
        figures: {psgnet: 90.9, pointcapsnet: 88.9, pointflow: 86.8, foldingnet: 84.4}
        differs: full-size models on their own encoders, of which 3D-PointCapsNet and PointFlow learnt from ShapeNet
      - source: Lin's dissertation, Tables 6.1 and 6.6, Chamfer x1000
        figures: {consistency: 3.59, atlasnet: 3.68, attnfold: 3.73, pointfcae: 10.18, foldingnet: 10.62}
        differs: PointDA's ten ModelNet classes at 2,048 points, 32 full-size patches and 200 epochs
      - source: PSG-Net's Table 7, Chamfer x10000
        figures: {generated_seeds: 6.84, fixed_seeds: 7.43, random_seeds: 7.96}
        differs: ShapeNet in its own units, and full widths

  classification:
    title: PSG-Net's encoders
    about: The same task and SVM, with a recipe that is made for the codes and not for the clouds.
    data: modelnet40
    config: psgnet_modelnet
    options: {task.retrieval: false}
    metrics: {svm_accuracy: 100, chamfer_l2: 1000}
    rows:
      dgcnn: {title: PSG-Net on a small DGCNN}
      pointnet2: {title: PSG-Net on PointNet++, options: {model.encoder: pointnet2}}
      pointglr:
        title: PSG-Net with PointGLR
        options: {model.encoder: pointglr, task.loss: {chamfer: 0, chamfer_l1: 2, pointglr: 1}}
    goals:
      - {text: "On the small DGCNN, accuracy is at least 88%", row: dgcnn, metric: svm_accuracy, at_least: 88}
      - {text: "On PointNet++, accuracy is at least 88%", row: pointnet2, metric: svm_accuracy, at_least: 88}
      - {text: "With PointGLR, accuracy is at least 88%", row: pointglr, metric: svm_accuracy, at_least: 88}
    remarks:
      - Each budget is a run of its own, tested once. The longer ones were added because the shorter missed 88%. With 2,468 test shapes, the standard error of an accuracy is 0.65.
    published:
      - source: PSG-Net's Tables 2 and 6, accuracy
        figures: {pointglr: 92.59, pointnet2: 90.9}
        differs: the full-size decoder, and hundreds of epochs where these runs have four at most

  few_shot:
    title: Few-shot reconstruction
    about: >-
      One 64-pixel picture of a novel ModelNet40 class in, read by ResNet-18, with 32 examples of the class.
      The typical shape is that of the examples, and retrieval is from the base classes.
    data: modelnet40
    config: atlasnet_few_shot_modelnet
    metrics: {chamfer_l2: 100, sinkhorn: 100}
    rows:
      fspg: {title: FSPG, config: fspg_modelnet}
      ours:
        title: Quilt (ours), on its own encoder
        note: &unread "pictures alone fit the base classes, so little teaches it to read examples"
        config: fspg_modelnet
        options:  # Muon's step would take longer than all the rest on ResNet-18's wide last stage.
          model: {<<: *quilt_model, encoder: small_cnn, support: true, support_encoder: {name: pointnet, width: 256}}
          optimizer: *muon
          task.shots: 32
      no_intra_support:
        title: FSPG without intra-support training
        note: *unread
        config: fspg_modelnet
        options: {model.intra_support: 0, task.shots: 32}
      atlasnet: {title: "AtlasNet, zero-shot", note: &no_examples "no example of the class is given"}
      atlasnet_tuned: {title: "AtlasNet, fine-tuned", run_of: atlasnet, test: *fine_tuned}
      wallace:
        title: Wallace
        note: *unread
        config: fspg_modelnet
        options: {model: {name: wallace, support_encoder.width: 512, hidden: [256, 256]}, optimizer.lr: 3e-3, task.shots: 32}
      cgce:
        title: CGCE
        note: the examples fit only a class embedding, and its decoder knows the base classes alone
        options: {model: {name: cgce, hidden: [256, 256]}, optimizer.lr: 3e-3, task.shots: 32}
      psgn: {<<: *psgn, title: "PSGN, zero-shot", note: *no_examples}
      psgn_tuned: {title: "PSGN, fine-tuned", run_of: psgn, test: *fine_tuned}
      lmnet: {<<: *lmnet, title: "LMNet, zero-shot", note: *no_examples}
      lmnet_tuned:
        title: LMNet, fine-tuned
        note: only its image encoder is tuned, and its decoder knows the base classes alone
        run_of: lmnet
        test: *fine_tuned
    claims:
      - {text: FSPG beats zero-shot AtlasNet (ch. 5), lower: fspg, higher: atlasnet}
      - {text: FSPG beats fine-tuned AtlasNet, lower: fspg, higher: atlasnet_tuned}
      - {text: FSPG beats Wallace, lower: fspg, higher: wallace}
      - {text: FSPG beats CGCE, lower: fspg, higher: cgce}
      - {text: FSPG gains from 1 example to 4, lower: "fspg:K = 4", higher: "fspg:K = 1"}
      - {text: FSPG gains from 4 examples to 8, lower: "fspg:K = 8", higher: "fspg:K = 4"}
      - {text: FSPG gains under 5% from 8 examples to 32, lower: "fspg:K = 8", higher: "fspg:K = 32", factor: 0.95}
      - {text: Intra-support training helps, lower: fspg, higher: no_intra_support}
      - {text: "Without it FSPG diverges, to ten times the distance", lower: fspg, higher: no_intra_support, factor: 10}
    remarks:
      - >-
        Fine-tuning takes 20 steps on each episode's examples and their pictures, none of which is a query. FSPG
        needs no step and no pictures, but it trained for about 200 steps, where the dissertation has 100,000.
      - On `sinkhorn` no model beats the typical example, as training on Chamfer distance clumps points.
    published:
      - source: Lin's dissertation, Table 5.1, Chamfer x100
        figures:
          {fspg: 2.45, cgce: 2.79, psgn_tuned: 7.57, psgn: 7.92, atlasnet_tuned: 9.29, lmnet_tuned: 10.42, atlasnet: 10.63, lmnet: 10.78, wallace: 14.16}
        differs: pictures of meshes, VGG-16, 2,048 points, full widths and 100,000 episodes

  full_single_view:
    title: The papers' recipes, from a picture
    about: >-
      The published widths, optimisers and epochs, on the ModelNet10 meshes, with whole pictures of 224 pixels and
      farthest-point truth. L-SHAP has ResNet-18 in place of VGG-16. AttnFold's first 50 epochs train the classifier of
      its consistency loss.
    data: modelnet10
    config: lshap_modelnet
    full_length: true
    minutes: 19
    options: {model.encoder: resnet18.a1_in1k, data: {categories: all, framing: whole}}
    metrics: *reconstruction
    rows:
      lshap: {title: L-SHAP}
      attnfold: {title: AttnFold, config: attnfold_modelnet}
    published:
      - source: Lin's dissertation, Table 4.3, Chamfer x1000
        figures: {lshap: 7.97}
        differs: ten other ModelNet classes, other pictures and VGG-16
      - source: Lin's dissertation, Table 6.4, Chamfer x1000
        figures: {attnfold: "6.29 on beds and 7.25 on chairs"}
        differs: three classes, all their meshes and other pictures

  full_classification:
    title: The papers' recipes, for codes
    about: The published PSG-Net on ModelNet40's clouds, and a linear SVM on its codes.
    data: modelnet40
    config: psgnet_modelnet
    full_length: true
    minutes: 19
    options: {task.retrieval: false}
    metrics: {svm_accuracy: 100, chamfer_l2: 1000}
    rows:
      psgnet: {title: PSG-Net}
      pointglr:
        title: PSG-Net with PointGLR, in a quarter of the time
        config: pointglr_modelnet
        share: 0.25
        options: {model: {name: psgnet, code: null}}
    goals:
      - {text: PSG-Net's accuracy is at least 88%, row: psgnet, metric: svm_accuracy, at_least: 88}
      - {text: "With PointGLR, accuracy is at least 88%", row: pointglr, metric: svm_accuracy, at_least: 88}
    published:
      - source: PSG-Net's Tables 2 and 6, accuracy
        figures: {pointglr: 92.59, psgnet: 90.9}
        differs: clouds that they sampled themselves
