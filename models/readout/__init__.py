"""Three ways to keep the ridge solution β = (HᵀWH + λI)⁻¹HᵀWT up to date."""
