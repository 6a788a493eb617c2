// The shop's API. The session and the cart are cookies, so every visit starts from the same state.
import { createHmac } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

const PRODUCTS = [
  { id: 1, name: 'Kettle', price: 30 },
  { id: 2, name: 'Teapot', price: 22 },
  { id: 3, name: 'Mug', price: 8 },
]
const sign = (user) => `${user}.${createHmac('sha256', 'an example key').update(user).digest('hex')}`

async function answer(request, setCookie) {
  const url = new URL(request.url, 'http://localhost')
  const route = `${request.method} ${url.pathname}`
  const cookies = Object.fromEntries((request.headers.cookie ?? '').split('; ').map((pair) => pair.split('=')))
  if (route === 'POST /api/login') {
    const { user, password } = await json(request)
    if (user !== 'ada' || password !== 'lovelace') return [401, {}]
    setCookie('session', sign(user))
    return [200, { user }]
  }
  const user = cookies.session?.split('.')[0]
  if (!user || cookies.session !== sign(user)) return [401, {}]
  const cart = cookies.cart?.split('-').map(Number) ?? []
  if (route === 'GET /api/me') return [200, { user }]
  if (route === 'GET /api/products') {
    const wanted = (url.searchParams.get('q') ?? '').toLowerCase()
    return [200, PRODUCTS.filter(({ name }) => name.toLowerCase().includes(wanted))]
  }
  if (route === 'GET /api/cart') return [200, cart.map((id) => PRODUCTS.find((product) => product.id === id))]
  if (route === 'POST /api/cart') {
    setCookie('cart', [...cart, Number((await json(request)).id)].join('-'))
    return [200, {}]
  }
  return [404, {}]
}

createServer(async (request, response) => {
  const setCookie = (name, value) => response.setHeader('Set-Cookie', `${name}=${value}; Path=/; HttpOnly`)
  const [status, body] = await answer(request, setCookie).catch(() => [400, {}])
  response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body))
}).listen(process.env.PORT ?? 3001, '127.0.0.1')
