import { useLoaderData } from 'react-router'
import { api } from './api.js'

export const loader = () => api('cart')

export function Component() {
  const items = useLoaderData()
  return (
    <main>
      <h1>Cart</h1>
      <ul>{items.map(({ name }, place) => <li key={place}>{name}</li>)}</ul>
      <p>Total: {items.reduce((sum, { price }) => sum + price, 0)}</p>
    </main>
  )
}
