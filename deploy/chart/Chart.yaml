apiVersion: v2
name: arbora
description: A cluster that learns small convolutional networks from very little labelling
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
