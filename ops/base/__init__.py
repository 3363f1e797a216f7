"""Ops for what the other families are made of: conversion, arithmetic, logic and shapes."""
