import { useRef, useState } from 'react'
import { Form, useLoaderData } from 'react-router'
import { api } from './api.js'

export default function Products() {
  const [shown, setShown] = useState(null)
  const opener = useRef(null)

  function open(event, product) {
    opener.current = event.currentTarget
    setShown(product)
  }

  function close() {
    setShown(null)
    opener.current.focus()
  }

  async function add() {
    await api('cart', { id: shown.id })
    close()
  }

  return (
    <main>
      <h1>Products</h1>
      <Form>
        <label>Search <input name="q" /></label>
      </Form>
      <ul>
        {useLoaderData().map((product) => (
          <li key={product.id}>
            <button onClick={(event) => open(event, product)}>{product.name}</button>
          </li>
        ))}
      </ul>
      {shown && (
        <div role="dialog" aria-label={shown.name} onKeyDown={(event) => event.key === 'Escape' && close()}>
          {shown.name} costs {shown.price}.
          <button autoFocus onClick={add}>Add to cart</button>
          <button onClick={close}>Close</button>
        </div>
      )}
    </main>
  )
}
