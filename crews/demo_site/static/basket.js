const prices = [...document.querySelectorAll("[data-price]")].map(cell => Number(cell.dataset.price));
document.querySelector("#total").textContent = `€${prices.reduce((sum, price) => sum + price)}`;

fetch("/demo-target/api/stock").then(response => {
  if (!response.ok) console.error("Stock levels are unavailable");
});

document.querySelector("#voucher").addEventListener("change", () => location.reload());
