id: ada
tenant: north
purpose: billing
