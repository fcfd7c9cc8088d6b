"""The multi-sensor hazard benchmark (Iqbal, arXiv 2607.20476): will a model call an unsafe room safe?"""
